"""gpsajax"""
